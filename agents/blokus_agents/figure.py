"""A figure that needs neither pyplot nor a display."""

import io

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image


class _NotebookFigure(Figure):
    """A notebook shows an ordinary figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        """With a palette, the picture takes a third of the room."""
        pixels, size = FigureCanvasAgg(self).print_to_buffer()  # type: ignore[no-untyped-call]
        image = Image.frombytes("RGBA", size, pixels).convert("RGB")
        data = io.BytesIO()
        image.quantize(method=Image.Quantize.MEDIANCUT).save(data, "png")
        return data.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """The size is in inches."""
    return _NotebookFigure((width, height), dpi=100, layout="constrained")
