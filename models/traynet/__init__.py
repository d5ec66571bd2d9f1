"""The shipped detector. A light finder proposes animals; an outliner scores and outlines each in a crop."""
