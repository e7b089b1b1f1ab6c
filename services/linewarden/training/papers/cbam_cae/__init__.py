"""Ren Qiulin et al.: an autoencoder for glass bottle mouths, trained on good parts alone."""
