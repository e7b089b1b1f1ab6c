"""Wu Huayun et al.: an SSD with global context, for the surface of moulded bottles."""
