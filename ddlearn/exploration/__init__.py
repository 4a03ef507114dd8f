"""What a store's features say with few labels or none: copies, clusters, outliers, errors."""
