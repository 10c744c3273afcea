"""The public channel, and what each agent is shown of it."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from marketsim.core.token_budget import BYTES_PER_TOKEN, size_of, within_budget
from marketsim.mechanisms.classifieds.agent_state import AgentState
from marketsim.mechanisms.classifieds.view import Listing, Post

_POST_BYTES = 27  # of a post, besides its names and words
_MOST_POSTS = 2000  # from which one view is chosen, so that a turn costs no more in a larger market


class Unread(NamedTuple):
    """The fields of a view that a full channel fills."""

    feed: tuple[Post, ...]
    feed_left_out: int
    feed_shortened: bool


class Channel:
    """The latest few posts and, if anyone is to be shown them, all the others."""

    def __init__(self, digest_length: int, keep_all: bool) -> None:
        self.digest: deque[Post] = deque(maxlen=digest_length)
        self.posts: list[Post] | None = [] if keep_all else None

    def publish(self, post: Post) -> None:
        """Tell everyone."""
        self.digest.append(post)
        if self.posts is not None:
            self.posts.append(post)

    def unread(self, own: AgentState, listings: Mapping[str, Listing], tokens: int) -> Unread:
        """Others' posts since an agent's last turn that fit the budget. A listing that has changed or gone is no news.

        Messages, and posts on goods like its own or its wants, come first. The other posts lose their words before
        any is left out.
        """
        posts, name = self.posts or [], own.person.name
        start = max(own.posts_read, len(posts) - _MOST_POSTS)
        new = [
            post
            for post in posts[start:]
            if name not in (post.by, post.to)
            and not (post.kind == "listed" and post.listing and listings.get(post.listing.item) is not post.listing)
        ]
        products = {stock.item.product for stock in own.stock.values()}
        products.update(*(search.want.products for search in own.searches))

        def rank(post: Post) -> int:
            if post.kind == "said" or (post.listing and post.listing.product in products):
                return 0
            return ("listed", "settled", "offered").index(post.kind) + 1

        too_long = sum(map(_size, new)) > tokens * BYTES_PER_TOKEN
        short = [post._replace(message=None) if rank(post) else post for post in new] if too_long else new
        kept = within_budget(short, tokens, _size, rank)
        return Unread(tuple(kept), start - own.posts_read + len(new) - len(kept), short != new)


def _size(post: Post) -> int:
    return _POST_BYTES + size_of(post.by, post.to, post.listing and post.listing.title, post.message)
