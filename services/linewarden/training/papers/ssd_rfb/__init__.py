"""Xu Jian et al.: an SSD with receptive field blocks, for dense fasteners."""
