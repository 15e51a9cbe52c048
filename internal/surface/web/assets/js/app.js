// What every page runs.

import "./kit/act.js";
import "./kit/bell.js";
import "./kit/controls.js";
import "./kit/palette.js";
import "./kit/steady.js";
import { goLive } from "./kit/live.js";

goLive();
