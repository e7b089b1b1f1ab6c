"""The default anomaly family: distance from good cells, plus an eye for synthetic defects."""
