"""The one rule for which columns of a table are coordinates: their names decide.

In order of preference: the names of axes, as in x and y; right ascension and declination; the two
ends of edges; and names that say nothing, as in 0, 1 or V1, V2. A column with any other name is
something else, and is never taken for a coordinate.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

UNITS = (
    r"[ckmnuµμ]?m|microns?|met(?:er|re)s?|ft|px|pix|pixels?|deg|degrees?|rad|radians?|hours?|hrs?"
)
UNIT = re.compile(rf"[(\[]([^()\[\]]*)[)\]]|[\s_/]({UNITS})$")
GLOBE = re.compile(r"longitud|latitud|(?<![a-z])(gps)?(long?|lng|lat)(?![a-z])")
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
#: With one of these words, ra and dec are measured from somewhere else, and so are flat.
OFFSETS = {"d", "delta", "diff", "off", "offset", "rel", "relative", "pm", "arcsec", "arcmin"}
ID = re.compile(r"(.*[ _.])?(id|index|idx|name|label)|unnamed: 0|__index_level_0__|#|no|nr")

AFFIXES = (
    "centroid center centre locationcenter image winimage psfimage pos position coord coordinate "
    "point utm location loc pix pixel fit peak cen cartn koord areashapecenter local global "
    "stem tree cell spot star"
)
SPELLINGS = ("{}", *(form for affix in AFFIXES.split() for form in ("{}" + affix, affix + "{}")))


def _layouts(text: str) -> list[tuple[str, ...]]:
    return [tuple(layout.split()) for layout in text.split(",")]


#: Each layout is in the order x, y, z, whatever order its makers write it in.
LAYOUTS: dict[str, list[tuple[str, ...]]] = {
    "points": [
        *(tuple(map(spelling.format, axes)) for spelling in SPELLINGS for axes in ("xyz", "xy")),
        *_layouts(
            "easting northing, eastings northings, east north, e n, utme utmn, "
            "utmeasting utmnorthing, utmeast utmnorth, rechtswert hochwert, xm ym, gx gy, cx cy, "
            "col row plane, col row, column row, cols rows, c r, xi eta, "
            "pxlcolinfullres pxlrowinfullres, "
            "centroid2 centroid1 centroid0, centroid1 centroid0, axis2 axis1 axis0, axis1 axis0"
        ),
    ],
    "segments": _layouts(
        "x1 y1 z1 x2 y2 z2, x1 y1 x2 y2, x0 y0 z0 x1 y1 z1, x0 y0 x1 y1, x y x2 y2, x y xend yend, "
        "xstart ystart zstart xend yend zend, xstart ystart xend yend, "
        "startx starty startz endx endy endz, startx starty endx endy"
    ),
    "sky": [
        *(
            (ra + system, dec + system)
            for system in (
                "",
                "icrs",
                "j2000",
                "2000",
                "deg",
                "d",
                "mean",
                "winj2000",
                "sky",
                "rad",
            )
            for ra, dec in _layouts(
                "ra dec, ra de, ra decl, alpha delta, rightascension declination"
            )
        ),
        *_layouts("coordra coorddec, rahms dedms, rahms decdms"),
    ],
    "globe": _layouts("lon lat, londd latdd, glon glat, xworld yworld"),
    "graphs": _layouts(
        "source target, from to, src dst, src dest, source destination, node1 node2, "
        "fromnode tonode, fromnodeid tonodeid, fromid toid, sourceid targetid, protein1 protein2, "
        "u v key"
    ),
}
#: Names such as 0, V1, column_2 or f3, which a program made up. F606 is a filter.
BLANK = re.compile(r"(v|x|c|f|col|column|var|field|dim|axis|coord|pc|unnamed)\d\d?|\d{,3}")
#: Letters that stand for axes only together and at the start: B and V alone are magnitudes.
LETTERS = _layouts("a b c d, a b c, a b, u v w, u v")


class Choice(NamedTuple):
    """What a table's rows are, and the columns that say where."""

    kind: str  # a key of LAYOUTS
    columns: list[Any]


@lru_cache(maxsize=1024)
def key_of(column: object) -> str:
    """`X (m)`, `x_px` and `x` are one name. So are `lon`, `gps_lng` and `X (longitude)`."""
    name = str(column).strip().lower()
    if angle := GLOBE.search(" ".join(_words(column))):
        return "lat" if "lat" in angle[0] else "lon"
    return re.sub(r"[\W_]", "", UNIT.sub("", name) or name) or name


def _words(column: object) -> list[str]:
    """The words of `start_lat` or of `StartLat`."""
    return [word.lower() for word in WORD.findall(str(column))]


def unit_in(column: object) -> str:
    """The unit in a name such as `RA (rad)`, or an empty string."""
    found = UNIT.search(str(column).strip().lower())
    return (found[1] or found[2] or "") if found else ""


def is_id(column: object) -> bool:
    """Whether the name says that the column identifies the rows."""
    return bool(ID.fullmatch(str(column).strip().lower()))


def _nameless(columns: Sequence[Any]) -> list[Any]:
    """The columns whose names say nothing about them."""
    columns = [column for column in columns if not is_id(column)]
    keys = tuple(map(key_of, columns))
    for letters in LETTERS:
        if keys[: len(letters)] == letters:
            return columns[: len(letters)]
    if {"x1", "y1"} <= set(keys):  # so x2 is no second axis
        return []
    return [column for column, key in zip(columns, keys, strict=True) if BLANK.fullmatch(key)]


def named(columns: Sequence[Any], kinds: Iterable[str] = LAYOUTS) -> list[Choice]:
    """Each of these kinds of row for which there are columns with the usual names."""
    keys = list(map(key_of, columns))
    present, found = set(keys), []
    for kind in kinds:
        if layout := next(filter(present.issuperset, LAYOUTS[kind]), None):
            pairs = list(zip(columns, keys, strict=True))
            names = [name for axis in layout for name, key in pairs if key == axis]
            if kind not in ("points", "segments"):  # VizieR gives both _RAJ2000 and RAJ2000
                names = [columns[keys.index(axis)] for axis in layout[:2]]
            found.append(Choice(kind, names))
    return found


def angles(chosen: Sequence[Any]) -> Choice | None:
    """What columns that the caller chose are, if not flat. `s_ra, s_dec` count only here."""
    if found := named(chosen, ["sky", "globe"]):
        return found[0]
    words = {column: set(_words(column)) for column in chosen}
    ra = [column for column in chosen if "ra" in words[column]]
    dec = [column for column in chosen if words[column] & {"dec", "de", "decl"}]
    is_sky = len(ra) == len(dec) == 1 and ra != dec and not OFFSETS & words[ra[0]]
    return Choice("sky", ra + dec) if is_sky else None


def _mixes_units(found: Choice) -> bool:
    units = {unit for unit in map(unit_in, found.columns) if re.fullmatch(UNITS, unit)}
    return found.kind in ("points", "segments") and len(units) > 1


def choose(name: str, columns: Sequence[Any], kind: str | None = None) -> Choice:
    """The coordinates among these columns; `kind` says whether points or segments are wanted."""
    found = named(columns, [kind] if kind else ["points", "segments"])
    found = found or named(columns, ["sky", "globe", "graphs"])[:1]
    if len(found) > 1:
        doubt = "it names both points and segments"
    elif found and len(set(map(key_of, found[0].columns))) < len(found[0].columns):
        doubt = "a coordinate's name is there twice"
    elif found and {"axis3", "centroid3"} & set(map(key_of, columns)):
        doubt = "there are more than three axes"
    elif found and _mixes_units(found[0]):
        doubt = "the axes are in different units"
    elif found:
        return found[0]
    elif len(blank := _nameless(columns)) >= min(2, len(columns)):
        return Choice(kind or "points", blank)
    else:
        doubt = f"none are called {'x1, y1, x2 and y2' if kind == 'segments' else 'x and y'}"
    raise UnclearColumnsError(name, columns, doubt, "Rename them, or pass an array of coordinates.")


class UnclearColumnsError(ValueError):
    """A table does not say where its rows are. Takes its name, its columns, why, and advice."""

    def __str__(self) -> str:
        name, columns, doubt, advice = self.args
        return f"{name}: cannot tell the coordinates among {listing(columns)}: {doubt}. {advice}"


def listing(columns: Sequence[Any]) -> str:
    """The names, for a message."""
    shown = ", ".join(repr(str(column)[:40]) for column in columns[:30])
    return f"the columns {shown}{', ...' * (len(columns) > 30)}"
