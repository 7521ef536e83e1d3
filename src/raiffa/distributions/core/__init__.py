"""The base classes, and the numerical methods by which they derive what a family does not state.

Each class here extends the one above it.

| Class | Module | Adds |
|---|---|---|
| `Batched` | `batched` | fields that broadcast, indexing, equality and pickling |
| `Distribution` | `base` | parameters, propriety, draws and a repr |
| `RandomVariable` | `operators` | arithmetic, as a change of variable |
| `Scalar` | `scalar` | the public methods, and the list of formulas that a family may state |
| `Continuous`, `Discrete` | `continuous`, `discrete` | a numerical default for each formula |

A named family also extends `Family`, which reads its arguments by the rules of `domains`.
"""
