"""The page on which a user watches footage, corrects what was found, and retrains."""
