from cases import Case

CASES = {"Perceptron": Case({"scale": True, "max_iter": 30}, inexact_weights="it visits the rows one at a time")}
