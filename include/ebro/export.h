#pragma once

// libebro exports what the public headers declare, apart from its private implementation classes.
#define EBRO_EXPORT [[gnu::visibility("default")]]
#define EBRO_HIDDEN [[gnu::visibility("hidden")]]
