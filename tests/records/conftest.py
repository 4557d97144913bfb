from pathlib import Path

import pytest

SAVED = Path(__file__).parents[1] / "data" / "saved"


@pytest.fixture(scope="session")
def saved_folder():
    """Games as Pentobi saved them."""
    return SAVED


@pytest.fixture(params=sorted(SAVED.glob("*.blksgf")), ids=lambda path: path.stem)
def saved_file(request):
    return request.param


@pytest.fixture(scope="session")
def annotated():
    """A record with names, comments, variations, a set-up and unknown properties."""
    return (
        "(\n"
        ";GM[Blokus Duo]CA[UTF-8]PB[Zoë]PW[René]DT[2024-05-01]ZZ[one][t\\]wo]C[a café\n"
        "game]\n"
        ";B[e9,d10,e10,f10,e11]TE[1]\n"
        "(\n"
        ";W[j4,k4,l4,i5,j5]C[usual]\n"
        ";B[g6,f7,g7,h7,f8]\n"
        ")\n"
        "(\n"
        ";W[j5]BM[2]\n"
        ";AE[j5]AW[a1,b1]PL[W]\n"
        ";W[c2]\n"
        ")\n"
        ")\n"
    )
