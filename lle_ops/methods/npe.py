"""Neighbourhood preserving embedding (He et al.): the linear map that suits LLE's cost best."""

from typing import ClassVar

from anlle.lle_ops.methods.lle import Lle


class Npe(Lle):
    linear: ClassVar[bool] = True
