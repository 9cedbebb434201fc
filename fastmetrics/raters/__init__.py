"""From the ratings of many raters to the profiles of their items."""
