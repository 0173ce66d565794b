"""What the teacher's models may call a segment, and what follows from each name. The discoverer learns no names."""

from enum import IntEnum


class Kind(IntEnum):
    PORTABLE = 0
    FIXED = 1
    PERSON = 2
    UNCLEAR = 3  # parts of things, and things that are only arguably portable


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


PHRASES = {
    Kind.PORTABLE: _names(
        """mug, cup, drinking glass, wine glass, paper cup, bottle, plastic bottle, wine bottle, spray bottle, jar,
        drink can, tin can, milk carton, juice carton, cereal box, food package, bag of snacks, food container,
        canister, bowl, plate, saucer, tray, cooking pot, frying pan, kettle, teapot, jug, toaster, blender,
        coffee maker, cutting board, knife block, knife, fork, spoon, kitchen utensil, salt shaker, sponge,
        roll of paper towels, soap dispenser, tube of cream, toothbrush, hairbrush, apple, orange, banana,
        piece of fruit, vegetable, egg, loaf of bread, sandwich, cake, mobile phone, smartphone, old cell phone,
        tablet computer, laptop, computer keyboard, computer mouse, remote control, game controller, camera, headphones,
        charger, battery, USB stick, small gadget, calculator, small speaker, telephone, alarm clock, wristwatch,
        pair of glasses, key, bunch of keys, wallet, credit card, coin, lighter, pen, pencil, marker, pair of scissors,
        stapler, roll of tape, screwdriver, hand tool, book, notebook, magazine, newspaper, sheet of paper, envelope,
        folder, compact disc, small box, cardboard box, plastic crate, basket, bucket, waste bin, backpack, handbag,
        shopping bag, plastic bag, pouch, phone case, suitcase, umbrella, shoe, sandal, slipper, hat, cap,
        folded clothes, toy, stuffed animal, figurine, ball, vase, candle, small flower pot, ornament"""
    ),
    Kind.FIXED: _names(
        """wall, tiled wall, brick wall, ceiling, floor, wooden floor, tiled floor, carpet, rug, table, table top, desk,
        kitchen counter, wooden surface, plain surface, blurred background, shadow, reflection, patch of light, fabric,
        tablecloth, door, door frame, door handle, door knob, door lock, hinge, cabinet, cabinet door, cabinet handle,
        drawer, drawer knob, wooden panel, wooden beam, skirting board, shelf, bookcase, wardrobe, chest of drawers,
        chair, chair back, chair leg, office chair, stool, table leg, armchair, sofa, sofa seat, bed, bedspread, window,
        window pane, window blind, curtain, mirror, framed picture on a wall, poster on a wall, sign on a wall,
        wall clock, light switch, power socket, air vent, radiator, pipe, railing, staircase, ceiling light,
        hanging lamp, floor lamp, lampshade, ceiling fan, television, computer monitor, refrigerator, refrigerator door,
        refrigerator shelf, oven, stove, stove burner, control knob, range hood, microwave oven, dishwasher,
        washing machine, sink, faucet, toilet, bathtub, fireplace, tile, sky, tree, grass, pavement, building, car"""
    ),
    Kind.PERSON: _names(
        """person, man, woman, child, face, head, hair, ear, hand, finger, thumb, arm, leg, knee, bare foot, skin,
        sleeve, shirt that someone wears, trousers that someone wears, dog, cat"""
    ),
    Kind.UNCLEAR: _names(
        """label, logo, printed text, icon, button, keypad, phone screen, bottle cap, lid, cable, sticker, pillow,
        towel, houseplant, flower, desk lamp, printer, pile of clutter, row of books"""
    ),
}
NAMES = tuple(name for names in PHRASES.values() for name in names)

_DETECTED = {
    Kind.PORTABLE: _names(
        """backpack, handbag, suitcase, frisbee, sports ball, baseball bat, baseball glove, skateboard, tennis racket,
        bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, carrot, donut, laptop,
        mouse, remote, keyboard, cell phone, toaster, book, vase, scissors, teddy bear, hair drier, toothbrush"""
    ),
    Kind.PERSON: _names("person, cat, dog, horse, sheep, cow"),
    Kind.UNCLEAR: _names("umbrella, tie, potted plant, clock, broccoli, hot dog, pizza, cake, kite, skis, snowboard"),
}


def detected_kind(label: str) -> Kind:
    """The kind of a COCO class."""
    return next((kind for kind, labels in _DETECTED.items() if label in labels), Kind.FIXED)
