"""What runs in the mirror's images. None of it can import Moorage."""
