"""Tables that no worker can hold: everything here works one partition at a time."""
