"""Where a log density has its mass, and proposals that cover it. It knows no model."""
