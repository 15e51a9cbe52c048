// What every page runs.

import "./kit/act.js";
import "./kit/bell.js";
import "./kit/controls.js";
import "./kit/palette.js";
import "./kit/steady.js";
import { goLive } from "./kit/live.js";

// A page's own scripts run after this one, and must not miss a patch.
document.addEventListener("DOMContentLoaded", goLive);
