"""Files wherever they live, and the commit that replaces one run with another."""
