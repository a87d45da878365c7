"""Statistics on hypnograms: Bizzotto 2011, Diack 2011 and Van Dongen 2004."""
