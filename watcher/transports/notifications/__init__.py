"""Messages to people, through Apprise, which is imported only when there is somewhere to send."""

from watcher.transports.notifications.addresses import BadAddress, Recipient, recipients
from watcher.transports.notifications.message import HtmlAttachment, Message
from watcher.transports.notifications.sending import send

__all__ = ["BadAddress", "HtmlAttachment", "Message", "Recipient", "recipients", "send"]
