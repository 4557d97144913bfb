// A widget is a single module with no address to import from. This links ours in the browser.

/** `sources` maps file names to their text, and `styles` is the text of the style sheets. */
function widgetFrom(sources, styles) {
  const addresses = {};
  const link = (name) => {
    const linked = () => sources[name].replace(/ from "\.\/([\w-]+\.js)";/g, (_, other) => ` from "${link(other)}";`);
    return (addresses[name] ??= URL.createObjectURL(new Blob([linked()], { type: "text/javascript" })));
  };
  return { render: async (context) => (await import(link("widget.js"))).render(context, styles) };
}
