"""The tables that annotation tools export.

Each reader has a ``NAME``; ``recognise(head)``, which returns the header (or else the first row)
if the lines are its tool's; and ``read(sheet, header, columns, notes)``, which returns an `Export`.
"""

from ddlearn.sources.labels.exports import boris, elan, label_studio, via

READERS = (boris, label_studio, via, elan)
