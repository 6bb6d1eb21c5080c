"""The vocabulary of the MATLAB Tensor Toolbox and the N-way Toolbox, over tensorkit's engine.

``import tensorkit.matlab as ttb`` also runs scripts written for pyttb. Modes and subscripts count
from 0. Every method has a function form too, such as ``ttb.ttm(X, A, n)``.
"""

from tensorkit.matlab import gcp
from tensorkit.matlab.algorithms.alternating import (
    cp_als,
    cp_arls,
    cp_arls_lev,
    cp_nmu,
    cp_orth_als,
)
from tensorkit.matlab.algorithms.eigenpairs import eig_geap, eig_sshopm, eig_sshopmc
from tensorkit.matlab.algorithms.generalized import gcp_opt
from tensorkit.matlab.algorithms.optimization import cp_isym, cp_opt, cp_sym, cp_wopt
from tensorkit.matlab.algorithms.poisson import cp_apr
from tensorkit.matlab.algorithms.tucker import hosvd, tucker_als, tucker_sym
from tensorkit.matlab.classes.base import Multiway
from tensorkit.matlab.classes.dense import tensor
from tensorkit.matlab.classes.indexing import tt_ind2sub, tt_sub2ind
from tensorkit.matlab.classes.kruskal import ktensor
from tensorkit.matlab.classes.matrices import sptenmat, tenmat
from tensorkit.matlab.classes.sparse import sptensor
from tensorkit.matlab.classes.sums import sumtensor
from tensorkit.matlab.classes.symmetric import symtensor
from tensorkit.matlab.classes.symmetric_kruskal import symktensor
from tensorkit.matlab.classes.tucker import ttensor
from tensorkit.matlab.constructors import (
    khatrirao,
    matrandcong,
    matrandnorm,
    matrandorth,
    sptendiag,
    sptenrand,
    tendiag,
    teneye,
    tenones,
    tenrand,
    tenrandblk,
    tenzeros,
)
from tensorkit.matlab.create_problem import create_guess, create_problem, create_problem_binary
from tensorkit.matlab.files import export_data, import_data, load, save
from tensorkit.matlab.forms import function_forms
from tensorkit.matlab.nway.parafac import corcond, dtld, gram, parafac, pftest
from tensorkit.matlab.nway.regression import npls, npred, nprocess
from tensorkit.matlab.nway.shared import fac2let, krb, nmodel, nshape
from tensorkit.matlab.nway.tucker import tucker, tucktest

__all__ = [
    "Multiway",
    "corcond",
    "cp_als",
    "cp_apr",
    "cp_arls",
    "cp_arls_lev",
    "cp_isym",
    "cp_nmu",
    "cp_opt",
    "cp_orth_als",
    "cp_sym",
    "cp_wopt",
    "create_guess",
    "create_problem",
    "create_problem_binary",
    "dtld",
    "eig_geap",
    "eig_sshopm",
    "eig_sshopmc",
    "export_data",
    "fac2let",
    "gcp",
    "gcp_opt",
    "gram",
    "hosvd",
    "import_data",
    "khatrirao",
    "krb",
    "ktensor",
    "load",
    "matrandcong",
    "matrandnorm",
    "matrandorth",
    "nmodel",
    "npls",
    "npred",
    "nprocess",
    "nshape",
    "parafac",
    "pftest",
    "save",
    "sptendiag",
    "sptenmat",
    "sptenrand",
    "sptensor",
    "sumtensor",
    "symktensor",
    "symtensor",
    "tendiag",
    "teneye",
    "tenmat",
    "tenones",
    "tenrand",
    "tenrandblk",
    "tensor",
    "tenzeros",
    "tt_ind2sub",
    "tt_sub2ind",
    "ttensor",
    "tucker",
    "tucker_als",
    "tucker_sym",
    "tucktest",
]

_FORMS = function_forms(
    [tensor, sptensor, ktensor, ttensor, tenmat, sptenmat, sumtensor, symtensor, symktensor]
)
globals().update(_FORMS)
