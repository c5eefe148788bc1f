// The browser's WebSocket, for BrowserSocket.cs. It is ES5, which the Emscripten of every editor reads.
var SidelineLibrary = {
  // A hidden tab runs no frames. Past mostBytes unread, its socket is closed, and the game connects again later.
  $sideline: { links: {}, lastId: 0, mostBytes: 256 * 1024 * 1024 },

  SidelineOpen: function (address, protocols) {
    var link = { socket: null, unsent: [], unread: [], bytes: 0, closed: false };
    sideline.links[++sideline.lastId] = link;
    try {
      link.socket = new WebSocket(UTF8ToString(address), UTF8ToString(protocols).split(","));
    } catch (error) {
      // As for ws:// from a page that came by https.
      console.error(error);
      link.closed = true;
      return sideline.lastId;
    }
    link.socket.binaryType = "arraybuffer";
    link.socket.onopen = function () {
      link.unsent.splice(0).forEach(function (message) {
        link.socket.send(message);
      });
    };
    link.socket.onmessage = function (event) {
      link.unread.push(event.data);
      link.bytes += event.data.byteLength || 0;
      if (link.bytes > sideline.mostBytes) link.socket.close();
    };
    link.socket.onclose = link.socket.onerror = function () {
      link.closed = true;
    };
    return sideline.lastId;
  },

  SidelineSend: function (id, bytes, offset, length) {
    var link = sideline.links[id];
    var start = (bytes >>> 0) + offset;
    var copy = HEAPU8.slice(start, start + length);
    if (link.closed) return;
    if (link.socket.readyState === WebSocket.CONNECTING) link.unsent.push(copy);
    else if (link.socket.readyState === WebSocket.OPEN) link.socket.send(copy);
  },

  // The next message's length, or -1 if there is none yet, -2 if none will come, and -3 if it is text.
  SidelinePeek: function (id) {
    var link = sideline.links[id];
    if (!link.unread.length) return link.closed ? -2 : -1;
    return typeof link.unread[0] === "string" ? -3 : link.unread[0].byteLength;
  },

  SidelineTake: function (id, buffer) {
    var link = sideline.links[id];
    var message = new Uint8Array(link.unread.shift());
    link.bytes -= message.length;
    HEAPU8.set(message, buffer >>> 0);
  },

  SidelineClose: function (id) {
    if (sideline.links[id].socket) sideline.links[id].socket.close();
    delete sideline.links[id];
  },
};

autoAddDeps(SidelineLibrary, "$sideline");
mergeInto(LibraryManager.library, SidelineLibrary);
