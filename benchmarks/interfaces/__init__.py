"""Every feature through every interface, beside the least time that the work could take."""
