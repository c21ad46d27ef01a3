"""Implements `stlisp learn --ode`, which finds differential equations for a noisy series.

Each variable's rate is a short sum of `terms`, as in SINDy (Brunton, Proctor and Kutz, 2016). But derivatives
of noisy data only give `selection` its start. Every system is then judged by how closely its `simulation`
follows the rows, once `shooting` has fitted its constants.
"""
