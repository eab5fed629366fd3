from cases import Case

CASES = {"DBSCAN": Case(inexact_weights="clusters are numbered in the order of the rows, which the check shuffles")}
