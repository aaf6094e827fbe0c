/* A GeoTIFF's place on the map. */
#pragma once

#include "io/metadata/metadata.h"

/* In the order of sf_geo's tags. */
typedef struct sf_geo_tag {
    int id, type;
} sf_geo_tag;
extern const sf_geo_tag sf_geo_tags[SF_GEO_TAGS];

bool sf_is_on_the_map(const sf_geo *geo);

/* For a file that keeps nothing but what its values mean. */
void sf_take_off_the_map(sf_geo *geo);

/* Gives a meaning the no-data value, if there is one that samples of `type` can have. */
void sf_read_no_data(const sf_geo *geo, sfumo_type type, sf_meaning *meaning);

/* For samples that are no longer the stored ones, such as the colours of a palette. */
void sf_drop_no_data(sf_geo *geo);

/* The tags for the picture that `geo` has been placed on. Free each, after a failure too. */
sfumo_status sf_write_geo(const sf_geo *geo, const sf_meaning *meaning, sf_bytes tags[SF_GEO_TAGS]);
