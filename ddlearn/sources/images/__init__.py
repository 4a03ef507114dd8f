"""Images, TIFF stacks and folders of frames."""
