from streamkin.cli import main

main()
