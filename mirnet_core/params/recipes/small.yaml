# The defaults: a little ViT through every stage, with no download.
