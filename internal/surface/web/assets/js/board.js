// What the board runs.

import "./board/bulk.js";
import "./board/drag.js";
import "./board/graph.js";
import "./board/keys.js";
import "./board/paste.js";
import "./board/view.js";
