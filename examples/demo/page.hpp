#pragma once

// NOLINTBEGIN(*-avoid-c-arrays): only an array takes its size from #embed.
inline constexpr unsigned char page_html[] = {
#embed "page.html"
};
inline constexpr unsigned char page_script[] = {
#embed "page.js"
};
// NOLINTEND(*-avoid-c-arrays)
