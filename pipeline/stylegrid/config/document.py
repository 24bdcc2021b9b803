"""A spec's YAML, read within limits and with the line of each key."""

from typing import Any

import yaml

from stylegrid.errors import Refused

Place = tuple[str | int, ...]

MAX_VALUES = 500_000
MAX_CHARACTERS = 8_000_000
MAX_DEPTH = 12


class Document:
    """YAML with every value left as text, for the schema to convert.

    YAML's own guesses would read `1e-4` as text, `no` as false and `000000000025` as 21.
    """

    def __init__(self, source: str, data: bytes) -> None:
        self.source, self.count, self.characters = source, 0, 0
        self.lines: dict[Place, int] = {}
        try:
            top = yaml.compose(data, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = "Indent with spaces, and quote values that hold *, : or #"
            if "\N{NO-BREAK SPACE}".encode() in data:
                hint = "The file holds no-break spaces, as pasted text does. Type plain ones"
            raise Refused(f"{source}, line {line}: {error.problem}. {hint}.") from None
        except (yaml.YAMLError, RecursionError):
            raise Refused(f"{source} is not YAML text. Save it as UTF-8.") from None
        if not isinstance(top, yaml.MappingNode):
            raise Refused(f"{source} must hold lines like `content: photos`.")
        self.values: dict[str, Any] = self._value(top, ())

    def _value(self, node: yaml.Node, place: Place) -> Any:
        # Counted here, and not by the file's size, because aliases multiply what they name.
        self.count += 1
        self.characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self.count > MAX_VALUES or len(place) > MAX_DEPTH or self.characters > MAX_CHARACTERS:
            raise Refused(
                f"{self.source} is over the limit of {MAX_VALUES:,} values, {MAX_DEPTH} levels or "
                f"{MAX_CHARACTERS:,} characters, with its aliases written out."
            )
        if isinstance(node, yaml.SequenceNode):
            self.lines |= {
                (*place, i): item.start_mark.line + 1 for i, item in enumerate(node.value)
            }
            return [self._value(item, (*place, i)) for i, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        mapping, inherited = {}, {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise Refused(f"{self.source}, line {line}: a key must be a plain word.")
            name = self._value(key, place) or ""
            if name in mapping:
                first = self.lines[*place, name]
                raise Refused(f"{self.source}, line {line}: {name} repeats line {first}. Keep one.")
            self.lines[*place, name] = line
            value = self._value(item, (*place, name))
            if name == "<<" and isinstance(value, dict):
                inherited = value
            else:
                mapping[name] = value
        return inherited | {name: value for name, value in mapping.items() if value is not None}
