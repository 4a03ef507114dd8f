"""What only the stores and keys of earlier releases need. Import it where one of those is met.

Old model files need no code here: their readers give a default to each part that came later.
"""
