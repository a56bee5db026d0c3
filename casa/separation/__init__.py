"""From a recording to its stems, in memory or in a folder."""
