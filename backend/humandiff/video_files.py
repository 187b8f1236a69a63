"""Encoding uint8 pictures as PNG, MP4 and GIF files."""

import io
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image
from PIL.PngImagePlugin import PngInfo

_GIF_TICKS = 100  # a second


def encode_png(picture: np.ndarray, comment: str) -> bytes:
    file, text = io.BytesIO(), PngInfo()
    text.add_text("Comment", comment)
    Image.fromarray(picture).save(file, "PNG", pnginfo=text, compress_level=2)
    return file.getvalue()


def write_mp4(path: Path, pictures: Iterable[np.ndarray], size: int, fps: float) -> None:
    with av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        # Untagged, players guess the colours' encoding from the picture's size.
        tags = {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "iec61966-2-1", "color_range": "tv"}
        options = {"crf": "18", "preset": "veryfast", **tags}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = size, size, "yuv420p"
        codec.thread_type = "FRAME"  # so that encoding goes on while the next picture is made
        converter = VideoReformatter()
        for picture in pictures:
            rgb = av.VideoFrame.from_numpy_buffer(picture, format="rgb24")
            yuv = converter.reformat(
                rgb, format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )
            container.mux(stream.encode(yuv))
        container.mux(stream.encode())


def gif_palette(samples: list[np.ndarray]) -> av.VideoFrame:
    """One palette for a whole GIF, so that its colours do not flicker."""
    mosaic = av.VideoFrame.from_ndarray(np.concatenate([s[:: len(s) // 512 + 1] for s in samples]), format="rgb24")
    graph = av.filter.Graph()
    graph.link_nodes(_source(graph, mosaic.width, mosaic.height), graph.add("palettegen"), graph.add("buffersink"))
    graph.configure()
    graph.vpush(mosaic)
    graph.vpush(None)
    return graph.vpull()


def write_gif(path: Path, pictures: Iterable[np.ndarray], size: int, fps: float, palette: av.VideoFrame) -> None:
    graph = av.filter.Graph()
    picture_source, palette_source = _source(graph, size, size), _source(graph, 16, 16, palette.format.name)
    mapper = graph.add("paletteuse", dither="none")
    graph.link_nodes(picture_source, mapper, graph.add("buffersink"))
    palette_source.link_to(mapper, 0, 1)
    graph.configure()
    palette.pts = 0
    palette_source.push(palette)
    palette_source.push(None)
    options = {"final_delay": str(round(_GIF_TICKS / fps))}
    with av.open(str(path.absolute()), "w", format="gif", options=options) as container:
        stream = container.add_stream("gif", _GIF_TICKS)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = size, size, "pal8"
        for index, picture in enumerate(pictures):
            rgb = av.VideoFrame.from_numpy_buffer(picture, format="rgb24")
            rgb.pts = round(index * _GIF_TICKS / fps)
            picture_source.push(rgb)
            container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode())


def _source(graph: av.filter.Graph, width: int, height: int, format: str = "rgb24") -> av.filter.context.FilterContext:
    return graph.add("buffer", video_size=f"{width}x{height}", pix_fmt=format, time_base=f"1/{_GIF_TICKS}")
