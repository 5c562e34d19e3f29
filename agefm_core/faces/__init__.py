"""Finding faces, cropping them and putting a change back."""
