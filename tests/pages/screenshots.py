"""Makes the picture in docs/, from a real search and its investigation.

python -m tests.pages.screenshots
"""

import io
import shutil
from pathlib import Path

from PIL import Image

from reproof.cluster.redis_server import embedded_redis, redis_program
from reproof.core.home import home
from reproof.core.scratch import scratch_folder
from tests.pages.browsers import Visitor, chromium
from tests.servers import ADMIN_TOKEN, serving


def main():
    home().mkdir(parents=True, exist_ok=True)
    with (
        scratch_folder() as folder,
        embedded_redis(folder, program=redis_program(home())) as url,
        serving(home(), redis_url=url, store_url=folder / "evidence") as server,
        chromium(shutil.which("chromium")) as browser,
    ):
        you = Visitor(browser.new_page(viewport={"width": 1320, "height": 1318}, device_scale_factor=1.25), server.url)
        you.sign_in(ADMIN_TOKEN)
        you.follow("New job", "Search for a change")
        you.start()
        you.awaits("A valid input changes the outcome")
        search = you.page.url
        you.press("Investigate")
        you.press("Reserve and start")
        you.awaits("Near the witness")
        you.page.goto(search)
        picture = Image.open(io.BytesIO(you.page.screenshot())).convert("RGB")
    picture.quantize(256, dither=Image.Dither.NONE).save(Path(__file__).parents[2] / "docs/search.png", optimize=True)


if __name__ == "__main__":
    main()
