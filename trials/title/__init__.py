"""Next-product-title prediction (Suzuki et al., KDD Cup 2023)."""
