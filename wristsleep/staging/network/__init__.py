"""A small convolutional network over the whole sleep period. Only training needs jax."""
