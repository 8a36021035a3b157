"""The entities that Home Assistant discovers for a door."""

from __future__ import annotations

from typing import Any, NamedTuple

from edgeface_runtime.door.events import KINDS

ONLINE, OFFLINE = "online", "offline"


class Topics(NamedTuple):
    """Each field is also its topic's last level."""

    event: str
    status: str
    health: str
    person: str
    contact: str

    @classmethod
    def of(cls, prefix: str, door: str) -> Topics:
        return cls(*(f"{prefix}/{door}/{leaf}" for leaf in cls._fields))


def discovery(prefix: str, door: str, topics: Topics, has_contact: bool) -> dict[str, dict[str, Any]]:
    """Each entity's description, by the topic on which it is retained."""
    identity = f"edgeface_{door}"
    entities: dict[str, dict[str, Any]] = {
        # No availability: when that returns, Home Assistant restores the last event, and automations run again.
        f"event/{identity}": {"name": "Face", "unique_id": identity, "state_topic": topics.event, "event_types": KINDS},
        f"binary_sensor/{identity}": {
            "name": "Health",
            "unique_id": f"{identity}_health",
            "device_class": "problem",
            "entity_category": "diagnostic",
            "state_topic": topics.status,
            "payload_on": OFFLINE,
            "payload_off": ONLINE,
            "json_attributes_topic": topics.health,
        },
        f"sensor/{identity}/person": {
            "name": "Last person",
            "unique_id": f"{identity}_person",
            "icon": "mdi:account",
            "state_topic": topics.person,
            "value_template": "{{ value_json.name }}",
            "json_attributes_topic": topics.person,
        },
    }
    contact_sensors = [("open", "Door", "door"), ("held_open", "Held open", "problem")] if has_contact else []
    for key, name, device_class in contact_sensors:
        entities[f"binary_sensor/{identity}/{key}"] = {
            "name": name,
            "unique_id": f"{identity}_{key}",
            "device_class": device_class,
            "state_topic": topics.contact,
            "value_template": f"{{{{ 'ON' if value_json.{key} else 'OFF' }}}}",
        }
    device = {"identifiers": [identity], "name": f"edgeface {door}"}
    return {f"{prefix}/{place}/config": entity | {"device": device} for place, entity in entities.items()}
