"""Every table of the lake, declared once, one module per branch of the flow."""
