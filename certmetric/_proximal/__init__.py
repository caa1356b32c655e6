"""Terms as functions g(Mx + a) of a vector: their proximal points, and their Moreau envelopes."""

from certmetric._proximal.envelopes import Envelope, ExactRamps, Ramps, descend_along, envelope_of
from certmetric._proximal.hessians import ConeHessian, Hessian, RowHessian
from certmetric._proximal.maps import (
    Combination,
    Congruence,
    Dense,
    HingeMap,
    Identity,
    Map,
    Outer,
    Restricted,
    hinge_diagonal,
    spread,
)
from certmetric._proximal.pieces import (
    ConePiece,
    KinkPiece,
    Piece,
    Ramp,
    RegulariserPiece,
    loss_piece,
)
