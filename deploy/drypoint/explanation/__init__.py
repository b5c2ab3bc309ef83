"""`drypoint explain`: a model's rules in words, one pixel's arithmetic, and the maps behind a picture's edges."""
