"""Starting a new policy from an older one."""
