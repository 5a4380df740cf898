"""streamkin in the manner of other libraries: `adapters.sklearn` and `adapters.river`."""
