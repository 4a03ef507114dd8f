"""The two learners, joined to a store.

Each module offers ``PRESETS``, ``names``, ``evaluate``, ``fit`` and a class ``Fitted``.
"""
