"""The one training loop, losses, augmentation and training strategies."""
