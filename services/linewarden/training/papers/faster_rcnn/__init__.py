"""Ma Jing: Faster R-CNN for pits and scratches on metal."""
