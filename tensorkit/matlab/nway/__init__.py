"""The N-way Toolbox: plain arrays in, lists of loading matrices out. NaN is missing."""
