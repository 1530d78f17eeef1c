"""Neighbourhood preserving embedding (He et al.): the linear map that suits LLE's cost best."""

from typing import ClassVar

from anlle.lle_ops.methods.lle import Lle


class Npe(Lle):
    """LLE's cost among linear maps y = Xa, which leads to XᵀMX a = λ XᵀX a (He et al., 2005)."""

    linear: ClassVar[bool] = True
