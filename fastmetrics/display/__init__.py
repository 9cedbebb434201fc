"""Text, HTML, frames and plots, drawn from plain columns. Nothing here knows a result's type."""
