"""From the truth and some scores to a curve for each class against the rest."""
