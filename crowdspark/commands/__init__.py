"""What each command does, from its settings to its run. The front ends only call these."""
